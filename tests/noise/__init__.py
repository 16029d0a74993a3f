"""Tests of symciper/noise/."""
