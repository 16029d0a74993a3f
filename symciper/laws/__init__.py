"""Laws: equations with any powers and with nested functions of sums."""
