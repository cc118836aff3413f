"""The faults that one machine can suffer, and what must hold after each."""
