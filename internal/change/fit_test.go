package change

import (
	"math"
	"testing"
)

func digits(text string) Value { return Value{Kind: Digits, B: []byte(text)} }

func TestFitKeepsTheValueOrSaysWhyNot(t *testing.T) {
	moment := func(hour, nanos int) Value { return CivilValue(2031, 3, 4, hour, 0, 0, nanos) }
	for _, c := range []struct {
		into Type
		from Value
		want string
	}{
		{Type{Family: Integer, Size: 8}, digits("9223372036854775807.00"), "9223372036854775807"},
		{Type{Family: Integer, Size: 8}, digits("9999999999999999999"), "is out of range"},
		{Type{Family: Integer, Size: 2}, IntValue(-32768), "-32768"},
		{Type{Family: Integer, Size: 2}, IntValue(32768), "is out of range"},
		{Type{Family: Integer, Size: 4}, digits("17.25"), "would be rounded"},
		{Type{Family: Integer, Size: 4}, TextValue("1e3"), "is of another type"},
		{Type{Family: Decimal, Size: 5, Scale: -2}, digits("1234500"), "1234500"},
		{Type{Family: Decimal, Size: 5, Scale: -2}, IntValue(1234550), "would be rounded"},
		{Type{Family: Decimal, Size: 2, Scale: 5}, digits("0.00012"), "0.00012"},
		{Type{Family: Decimal, Size: 2, Scale: 5}, digits("-0.0012"), "is out of range"},
		{Type{Family: Decimal, Size: 2, Scale: 5}, digits("0.000"), "0.000"},
		{Type{Family: Decimal, Size: 3, Scale: 1}, digits("NaN"), "NaN"},
		{Type{Family: Decimal, Size: 3, Scale: 1}, digits("-Infinity"), "is out of range"},
		{Type{Family: Decimal, Size: 4, Scale: 2}, digits("99.99"), "99.99"},
		{Type{Family: Decimal, Size: 4, Scale: 2}, digits("-99.99"), "-99.99"},
		{Type{Family: Decimal, Size: 4, Scale: 2}, digits("100.00"), "is out of range"},
		{Type{Family: Decimal, Size: 4, Scale: 2}, digits("9.999"), "would be rounded"},
		{Type{Family: Decimal}, FloatValue(math.Inf(-1)), "-Infinity"},
		{Type{Family: Real, Size: 4}, FloatValue(0.1), "would be rounded"},
		{Type{Family: Real, Size: 4}, digits("0.50"), "0.5"},
		{Type{Family: Real, Size: 8}, IntValue(9007199254740993), "would be rounded"},
		{Type{Family: Boolean}, TextValue("Y"), "true"},
		{Type{Family: Boolean}, IntValue(2), "is of another type"},
		{Type{Family: Varchar, Size: 2}, TextValue("äö"), "äö"},
		{Type{Family: Varchar, Size: 2}, TextValue("ab"), "ab"},
		{Type{Family: Varchar}, TextValue("\x80"), "is not valid UTF-8"},
		{Type{Family: Varchar, Size: 2}, TextValue("ab "), "is too long"},
		{Type{Family: Char, Size: 2}, TextValue("ab "), "ab "},
		{Type{Family: Varchar}, TextValue("a\x00"), "holds a NUL byte"},
		{Type{Family: Varchar}, TextValue("\xed\xa0\xbd"), "is not valid UTF-8"},
		{Type{Family: Varchar}, Value{Kind: Large, N: 1 << 30}, "is too long"},
		{Type{Family: Date}, moment(17, 0), "would be rounded"},
		{Type{Family: Timestamp, Scale: 6}, moment(0, 123456000), "2031-03-04 00:00:00.123456"},
		{Type{Family: Timestamp, Scale: 6}, moment(0, 123456100), "would be rounded"},
		{Type{Family: Timestamp}, CivilValue(1500, 2, 29, 0, 0, 0, 0), "does not exist in the calendar or is damaged"},
		{Type{Family: Interval, Scale: 6}, TextValue("PT-5.1234567S"), "would be rounded"},
		{Type{Family: UUID}, Value{Kind: Bytes, B: []byte("0123456789abcdef")}, "30313233-3435-3637-3839-616263646566"},
	} {
		fitted, misfit := c.into.Fit(c.from)
		if c.into.PlainlyHolds(&c.from) && (misfit != Fits || !fitted.Equal(c.from)) {
			t.Errorf("%s into %+v passes the quick test, but does not fit as it is", c.from, c.into)
		}
		got := fitted.String()
		if misfit != Fits {
			got = misfit.String()
		}
		if got != c.want {
			t.Errorf("%s into %+v: %q, want %q", c.from, c.into, got, c.want)
		}
	}
}
