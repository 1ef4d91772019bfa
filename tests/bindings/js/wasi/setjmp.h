/* Empty: WASI has no such header, and the tests include it only because cmocka asks them to. */
