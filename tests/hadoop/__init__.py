"""Parity with real Hadoop, which runs in a JVM beside the tests."""
