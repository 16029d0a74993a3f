"""Tests of symciper/requirements/."""
