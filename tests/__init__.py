"""The tests, in folders that mirror those of symciper/. Tests of the whole product stand at the top."""
