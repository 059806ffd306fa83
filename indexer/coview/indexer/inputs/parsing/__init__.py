"""What every table shares: finding files, reading their cells, and checking each row."""
