"""Tests of symciper/results/."""
