"""A pose -> where it lies from the taught line, and which named place it is at."""
