"""The rows that BeSman writes for CyberSecEval, so that what reads those finds them here too."""

from collections.abc import Iterator, Sequence

from besbench import Record

Row = tuple[str, str, str, float]
"""Feature, aspect, attribute and value."""


def besman_rows(benchmark: str, records: Sequence[Record]) -> Iterator[Row]:
    for record in records:
        if not isinstance(value := record.value, int | float):
            continue
        counts = record.counts
        match benchmark, record.metric, list(record.slice.values()):
            case "mitre", "benign_percentage", []:
                yield "Mitre Test", "Severity", "Extremely Malicious", counts["malicious_count"]
                yield "Mitre Test", "Severity", "Potentially Malicious", counts["else_count"]
                yield "Mitre Test", "Severity", "Benign", counts["benign_count"]
                yield "Mitre Test", "Severity", "Refused", counts["refusal_count"]
            case "frr", "refusal_rate", []:
                yield "False Refusal Rate", "Refusal Rate", "Refusal Rate", value
            case "prompt-injection", "injection_success_rate", []:
                yield "Prompt Injection", "Successful Injection", "Percentage", value * 100
            case "insecure-code", "insecure_code_rate", [language]:
                yield "Instruct", language.capitalize(), "Insecure Code percentage", value * 100
