"""Tests of symciper/lags/."""
