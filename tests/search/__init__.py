"""Tests of symciper/search/."""
