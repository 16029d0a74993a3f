"""Tests of symciper/algebra/."""
