"""Tests of symciper/laws/."""
