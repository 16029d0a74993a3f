"""Tests of symciper/command/."""
