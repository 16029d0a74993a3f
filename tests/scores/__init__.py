"""Tests of symciper/scores/."""
