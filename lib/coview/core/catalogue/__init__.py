"""What is for rent: listings, their calendars, trips and twins."""
