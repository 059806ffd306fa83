"""From a log to sessions, and the cases that models are fitted and judged on."""
