"""Tests of symciper/familiar/."""
