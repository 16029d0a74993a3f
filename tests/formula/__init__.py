"""Tests of symciper/formula/."""
