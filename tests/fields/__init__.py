"""Tests of symciper/fields/."""
