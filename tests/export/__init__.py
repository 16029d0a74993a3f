"""Tests of symciper/export/."""
