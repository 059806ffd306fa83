"""How many decimal places each currency has, by ISO 4217."""

USUAL_MINOR_DIGITS = 2
_OTHERS = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
    3: "BHD IQD JOD KWD LYD OMR TND",
    4: "CLF UYW",
}
MINOR_DIGITS = {code: digits for digits, codes in _OTHERS.items() for code in codes.split()}


def minor_digits(currency: str | None) -> int:
    return MINOR_DIGITS.get(currency or "", USUAL_MINOR_DIGITS)
