"""Tests of symciper/diagnostics/."""
