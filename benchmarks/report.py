"""Prints Markdown tables row by row."""


def format_measurement(value, unit):
    if unit == "s" and value < 1:
        value, unit = value * 1000, "ms"
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def print_heading(*columns):
    print()
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_ratio(label, baseline, measured, unit):
    ratio = measured / baseline if unit == "/s" else baseline / measured
    print_row(label, format_measurement(baseline, unit), format_measurement(measured, unit), f"{ratio:.1f}x")
