"""Tests of symciper/fitting/."""
