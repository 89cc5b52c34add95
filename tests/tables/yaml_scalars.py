"""Plain YAML scalars whose type is ambiguous."""

AMBIGUOUS_SCALARS = """y n Y N yes No ON off yEs true True TRUE tRue = =~ 2001-01-02 2001-1-2
2001-12-14T21:59:43.10-05:00 0755 0o755
08 0X1F 0x1f -0x1f 0b11 -0b11 1_000 1_0.5 _1 0_ 1e3 1.0e3 1E+3 -.5 +.5 .5 1. 1.0 1.5 +1 -1 -0 0 00 12:30 1:2:3.5 1.2.3 .
1e 0x 9223372036854775807 1e999 inf nan 10Gi 5% 0.0.0.0 09.5 0e0 1e-7 text""".split()  # noqa: SIM905
