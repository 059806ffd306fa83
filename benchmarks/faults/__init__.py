"""Books, cancels and reads while parts of a region fail, then checks the recorded history."""
