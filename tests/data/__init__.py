"""Tests of symciper/data/."""
