"""Tests of symciper/discovery/."""
