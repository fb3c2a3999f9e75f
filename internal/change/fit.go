package change

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A Misfit says why a column cannot hold a value as it is.
type Misfit uint8

// The misfits.
const (
	Fits Misfit = iota
	WrongType
	NulByte
	BadEncoding
	TooLong
	TooPrecise
	OutOfRange
	Impossible
)

func (m Misfit) String() string {
	return [...]string{
		"fits", "is of another type", "holds a NUL byte", "is not valid UTF-8", "is too long",
		"would be rounded", "is out of range", "does not exist in the calendar or is damaged",
	}[m]
}

// maxLarge is the most that a column holds unless it is a LargeObject.
const maxLarge = 1<<30 - 1<<10

// Fit converts a value to the kind that the type's family holds, and refuses
// any conversion that would lose something. Whatever writes or compares values
// goes through it, so that they all agree.
func (t *Type) Fit(v Value) (Value, Misfit) {
	switch v.Kind {
	case Absent, Null:
		return v, Fits
	case Invalid:
		return v, Impossible
	case Large:
		return v, t.fitLarge(v.N)
	}
	switch t.Family {
	case Boolean:
		return fitBoolean(v)
	case Integer:
		return t.fitInteger(v)
	case Decimal:
		return t.fitDecimal(v)
	case Real:
		return t.fitReal(v)
	case Date, Timestamp, Instant:
		return v, t.fitMoment(v)
	case Binary, LargeObject:
		if v.Kind == Bytes || v.Kind == Text {
			return Value{Kind: Bytes, B: v.B}, Fits
		}
		return v, unless(v.Kind == Int && t.Family == LargeObject, WrongType)
	case UUID:
		return fitUUID(v)
	default:
		return t.fitText(v)
	}
}

// PlainlyHolds is a quick test for the commonest values. Where it is true, Fit returns the value as it is.
func (t *Type) PlainlyHolds(v *Value) bool {
	switch {
	case v.Kind == Int && t.Family == Integer:
		return t.holdsInteger(v.N)
	case v.Kind == Digits && t.Family == Decimal:
		// The length alone decides for a number that has all its decimals.
		point := len(v.B) - 1 - t.Scale
		return t.Size == 0 || t.Scale > 0 && point > 0 && point <= t.Size-t.Scale && v.B[point] == '.'
	case v.Kind == Moment && (t.Family == Timestamp || t.Family == Instant):
		return v.Nanos%nanosPerUnit[t.Scale] == 0
	case v.Kind == Text && t.Family == Varchar && len(v.B) <= 32:
		for _, b := range v.B {
			if b-1 >= utf8.RuneSelf-1 { // NUL, or not ASCII
				return false
			}
		}
		return t.Size == 0 || len(v.B) <= t.Size
	}
	return v.Kind <= Null
}

func (t *Type) holdsInteger(n int64) bool {
	spare := 64 - 8*t.Size
	return t.Size == 0 || n<<spare>>spare == n
}

func unless(ok bool, misfit Misfit) Misfit {
	if ok {
		return Fits
	}
	return misfit
}

func (t *Type) fitLarge(length int64) Misfit {
	switch t.Family {
	case LargeObject:
		return Fits
	case Varchar, Binary, JSON, XML:
		return unless(length <= maxLarge, TooLong)
	default:
		return WrongType
	}
}

func fitBoolean(v Value) (Value, Misfit) {
	if v.Kind == Bool {
		return v, Fits
	}
	switch strings.ToLower(strings.TrimSpace(v.String())) {
	case "1", "t", "true", "y", "yes":
		return BoolValue(true), Fits
	case "0", "f", "false", "n", "no":
		return BoolValue(false), Fits
	}
	return v, WrongType
}

func (t *Type) fitInteger(v Value) (Value, Misfit) {
	if v.Kind != Int {
		number, ok := asNumber(v)
		if !ok {
			return v, WrongType
		}
		if v = number; v.Kind == Digits {
			whole, fraction, _ := bytes.Cut(v.B, []byte("."))
			if len(bytes.TrimRight(fraction, "0")) > 0 {
				return v, TooPrecise
			}
			n, err := strconv.ParseInt(string(whole), 10, 64)
			if err != nil {
				return v, OutOfRange
			}
			v = IntValue(n)
		}
	}
	return v, unless(t.holdsInteger(v.N), OutOfRange)
}

// asNumber returns an Int or Digits.
func asNumber(v Value) (Value, bool) {
	switch v.Kind {
	case Int, Digits:
		return v, true
	case Bool:
		return IntValue(v.N), true
	case Float:
		return Value{Kind: Digits, B: floatDigits(v.Float(), 64)}, true
	case Text:
		whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(v.B, []byte("-")), []byte("."))
		return Value{Kind: Digits, B: v.B}, len(whole) > 0 && allDigits(whole) && allDigits(fraction)
	}
	return v, false
}

func allDigits(text []byte) bool { return len(bytes.TrimLeft(text, "0123456789")) == 0 }

func floatDigits(f float64, bits int) []byte {
	switch {
	case math.IsInf(f, 1):
		return []byte("Infinity")
	case math.IsInf(f, -1):
		return []byte("-Infinity")
	}
	return strconv.AppendFloat(nil, f, 'f', -1, bits)
}

func (t *Type) fitDecimal(v Value) (Value, Misfit) {
	v, ok := asNumber(v)
	if !ok || t.Size == 0 {
		return v, unless(ok, WrongType)
	}
	digits := v.B
	if v.Kind == Int {
		digits = strconv.AppendInt(make([]byte, 0, 20), v.N, 10)
	}
	whole, fraction, _ := bytes.Cut(bytes.TrimLeft(digits, "-0"), []byte("."))
	if len(whole) > 0 && whole[0] > '9' {
		return v, unless(whole[0] == 'N', OutOfRange) // NaN fits a bounded column, infinity does not
	}
	// Places count leftwards from the decimal point: 0.012 has high -1 and low -3.
	high, low := len(whole), -len(bytes.TrimRight(fraction, "0"))
	if high == 0 && low == 0 {
		return v, Fits
	}
	if high == 0 {
		high = len(bytes.TrimLeft(fraction, "0")) - len(fraction)
	}
	if low == 0 {
		low = len(whole) - len(bytes.TrimRight(whole, "0"))
	}
	if high > t.Size-t.Scale {
		return v, OutOfRange
	}
	return v, unless(low >= -t.Scale, TooPrecise)
}

func (t *Type) fitReal(v Value) (Value, Misfit) {
	if v.Kind == Float {
		f := v.Float()
		return v, unless(t.Size != 4 || float64(float32(f)) == f || math.IsNaN(f), TooPrecise)
	}
	v, ok := asNumber(v)
	if !ok {
		return v, WrongType
	}
	// A decimal fits if the float prints as the same decimal again.
	digits := v.AppendText(nil)
	f, err := strconv.ParseFloat(string(digits), 8*t.Size)
	if err != nil {
		return v, OutOfRange
	}
	return FloatValue(f), unless(bytes.Equal(floatDigits(f, 8*t.Size), TrimZeros(digits)), TooPrecise)
}

// TrimZeros drops the zeros that end a decimal's fraction, so that equal numbers have equal digits.
func TrimZeros(digits []byte) []byte {
	if bytes.IndexByte(digits, '.') < 0 {
		return digits
	}
	return bytes.TrimSuffix(bytes.TrimRight(digits, "0"), []byte("."))
}

// nanosPerUnit is the last place of a second written with so many decimals.
var nanosPerUnit = [...]int32{1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

func (t *Type) fitMoment(v Value) Misfit {
	switch {
	case v.Kind != Moment:
		return WrongType
	case v.N == MinusInfinity || v.N == PlusInfinity:
		return Fits
	case t.Family == Date:
		return unless(v.N%86400 == 0 && v.Nanos == 0, TooPrecise)
	default:
		return unless(v.Nanos%nanosPerUnit[t.Scale] == 0, TooPrecise)
	}
}

func fitUUID(v Value) (Value, Misfit) {
	if v.Kind == Bytes && len(v.B) == 16 {
		digits := v.AppendText(nil)[2:]
		parts := [][]byte{digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]}
		return Value{Kind: Text, B: bytes.Join(parts, []byte("-"))}, Fits
	}
	return v, unless(v.Kind == Text, WrongType)
}

func (t *Type) fitText(v Value) (Value, Misfit) {
	if v.Kind == Bytes {
		return v, WrongType
	}
	if v.Kind != Text {
		v = Value{Kind: Text, B: v.AppendText(nil)}
	}
	switch {
	case bytes.IndexByte(v.B, 0) >= 0:
		return v, NulByte
	case !utf8.Valid(v.B):
		return v, BadEncoding
	case t.Family == Interval:
		_, fraction, _ := bytes.Cut(v.B, []byte("."))
		return v, unless(len(bytes.TrimRight(fraction, "0S")) <= t.Scale, TooPrecise)
	case t.Size == 0 || len(v.B) <= t.Size:
		return v, Fits
	case t.Family == Char:
		return v, unless(utf8.RuneCount(bytes.TrimRight(v.B, " ")) <= t.Size, TooLong)
	default:
		return v, unless(t.Family != Varchar || utf8.RuneCount(v.B) <= t.Size, TooLong)
	}
}

// Remedy says how to get past a value that does not fit.
func (m Misfit) Remedy() string {
	return m.Choice() + " and decide restart; or decide skip to do without this change"
}

// Choice says what to set so that such a value fits.
func (m Misfit) Choice() string {
	choice := [...]string{
		WrongType: "set_null", OutOfRange: "set_null", Impossible: "set_null", TooLong: "cut", TooPrecise: "round or truncate",
		NulByte: "strip or replace", BadEncoding: "repair with a code page, as in `repair windows-1252`,",
	}[m]
	holder := "a type that holds the value"
	if m == NulByte || m == BadEncoding {
		holder = "the type bytea, which keeps every byte,"
	}
	return "add " + choice + " to the table's on_bad_value, or give the target column " + holder
}
