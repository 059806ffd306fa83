-- Deletes some sessions to free memory, and returns how many.
local count = forget_oldest(NEW, 200)
return count > 0 and count or forget_oldest(RETURNING, 200)
