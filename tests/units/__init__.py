"""Tests of symciper/units/."""
