"""Tests of symciper/dynamics/."""
