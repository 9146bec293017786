"""Replaying a trip on a map, and scoring its fixes against true poses."""
