"""Tests of symciper/piecewise/."""
