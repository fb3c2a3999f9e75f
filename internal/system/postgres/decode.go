package postgres

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"

	"github.com/pontoon-db/pontoon/internal/change"
)

// A Decoder turns the cells of one type into Values, which are the same from either format.
type Decoder struct {
	family    change.Family
	size      int
	versioned bool // the binary format is a version byte and text
}

// DecoderOf returns the decoder of a type from PostgreSQL's catalog.
func DecoderOf(t change.Type) Decoder {
	return Decoder{family: t.Family, size: t.Size, versioned: t.Base == "jsonb"}
}

// ReadsBinary reports whether Binary can read the type.
func (d Decoder) ReadsBinary() bool { return d.family != change.Other }

// Epoch is the start of 2000, from which PostgreSQL counts time, in seconds since 1970.
const Epoch = 946_684_800

var unreadable = change.Value{Kind: change.Invalid, B: []byte("a value that does not match its column's type")}

// Binary decodes a cell in the binary format into an Absent value, and the memory of a batch.
// The commonest types are written in place, since to move a Value costs more than to decode one.
func (d Decoder) Binary(into *change.Value, cell []byte, batch *change.Batch) {
	switch n := len(cell); {
	case d.family == change.Varchar || d.family == change.Char:
		into.Kind, into.B = change.Text, batch.Copy(cell)
	case d.family == change.Integer && n == 4:
		into.Kind, into.N = change.Int, int64(int32At(cell))
	case d.family == change.Integer && n == 8:
		into.Kind, into.N = change.Int, int64At(cell)
	case d.family == change.Decimal && n >= numericHeader:
		var room [64]byte
		into.Kind, into.B = change.Digits, batch.Copy(appendNumeric(room[:0], cell))
	default:
		*into = d.rarer(cell, batch)
	}
}

func (d Decoder) rarer(cell []byte, batch *change.Batch) change.Value {
	switch n := len(cell); d.family {
	case change.Enum, change.XML, change.JSON:
		if d.versioned && n > 0 {
			cell = cell[1:]
		}
		return change.Value{Kind: change.Text, B: batch.Copy(cell)}
	case change.Integer:
		if n == 2 {
			return change.IntValue(int64(int16At(cell)))
		}
	case change.LargeObject:
		if n == 4 {
			return change.IntValue(int64(binary.BigEndian.Uint32(cell)))
		}
	case change.Boolean:
		if n == 1 {
			return change.BoolValue(cell[0] != 0)
		}
	case change.Real:
		switch n {
		case 8:
			return floatValue(math.Float64frombits(binary.BigEndian.Uint64(cell)))
		case 4:
			return floatValue(float64(math.Float32frombits(binary.BigEndian.Uint32(cell))))
		}
	case change.Binary:
		return change.Value{Kind: change.Bytes, B: batch.Copy(cell)}
	case change.Date:
		if n == 4 {
			return binaryDate(int32At(cell))
		}
	case change.Timestamp, change.Instant:
		if n == 8 {
			return binaryTimestamp(int64At(cell))
		}
	case change.Interval:
		if n == 16 {
			var room [96]byte
			return change.Value{Kind: change.Text, B: batch.Copy(appendInterval(room[:0], int32At(cell[12:]), int32At(cell[8:]), int64At(cell)))}
		}
	case change.UUID:
		if n == 16 {
			text := batch.Alloc(36)[:0]
			for _, group := range [...][]byte{cell[:4], cell[4:6], cell[6:8], cell[8:10]} {
				text = append(hex.AppendEncode(text, group), '-')
			}
			return change.Value{Kind: change.Text, B: hex.AppendEncode(text, cell[10:])}
		}
	}
	return unreadable
}

// Text decodes a cell as the server prints it under pontoon's session settings.
func (d Decoder) Text(cell []byte, batch *change.Batch) change.Value {
	switch d.family {
	case change.Integer, change.LargeObject:
		if n, err := strconv.ParseInt(string(cell), 10, 64); err == nil {
			return change.IntValue(n)
		}
	case change.Boolean:
		return change.BoolValue(string(cell) == "t")
	case change.Decimal:
		return change.Value{Kind: change.Digits, B: batch.Copy(cell)}
	case change.Real:
		if f, err := strconv.ParseFloat(string(cell), 8*d.size); err == nil {
			return floatValue(f)
		}
	case change.Binary:
		digits := bytes.TrimPrefix(cell, []byte(`\x`))
		if data, err := hex.AppendDecode(batch.Alloc(len(digits) / 2)[:0], digits); err == nil {
			return change.Value{Kind: change.Bytes, B: data}
		}
	case change.Date, change.Timestamp, change.Instant:
		return textMoment(cell)
	default:
		return change.Value{Kind: change.Text, B: batch.Copy(cell)}
	}
	return unreadable
}

func int16At(data []byte) int   { return int(int16(binary.BigEndian.Uint16(data))) }
func int32At(data []byte) int32 { return int32(binary.BigEndian.Uint32(data)) }
func int64At(data []byte) int64 { return int64(binary.BigEndian.Uint64(data)) }

// floatValue gives every NaN the same bits, since PostgreSQL holds them equal.
func floatValue(f float64) change.Value {
	if math.IsNaN(f) {
		f = math.NaN()
	}
	return change.FloatValue(f)
}

const numericHeader = 8

// appendNumeric spells out a number that is sent in groups of four digits.
func appendNumeric(text, cell []byte) []byte {
	const negative, notANumber, plusInfinity, minusInfinity = 0x4000, 0xC000, 0xD000, 0xF000
	switch binary.BigEndian.Uint16(cell[4:]) {
	case notANumber:
		return append(text, "NaN"...)
	case plusInfinity:
		return append(text, "Infinity"...)
	case minusInfinity:
		return append(text, "-Infinity"...)
	case negative:
		text = append(text, '-')
	}
	return appendGroups(text, cell[numericHeader:], int16At(cell[2:]), max(int16At(cell[6:]), 0))
}

// appendGroups appends digits whose first group counts 10000 to the power of weight.
func appendGroups(text, groups []byte, weight, scale int) []byte {
	group := func(i int) uint16 {
		if i < 0 || 2*i+2 > len(groups) {
			return 0
		}
		return binary.BigEndian.Uint16(groups[2*i:])
	}
	first := group(min(weight, 0))
	digits, zeros := fourDigits(first), 0
	for limit := uint16(1000); limit > max(first, 1); limit /= 10 {
		zeros++
	}
	end := len(text) + 4 - zeros
	text = binary.BigEndian.AppendUint32(text, digits<<(8*zeros))[:end]
	for i := 1; i <= weight; i++ {
		text = binary.BigEndian.AppendUint32(text, fourDigits(group(i)))
	}
	if scale == 0 {
		return text
	}
	text = append(text, '.')
	end = len(text) + scale
	for i := weight + 1; len(text) < end; i++ {
		text = binary.BigEndian.AppendUint32(text, fourDigits(group(i)))
	}
	return text[:end]
}

// fourDigits returns the characters of a group, the first in the highest byte.
func fourDigits(group uint16) uint32 {
	high, low := uint32(group/100), uint32(group%100)
	return high/10<<24 | high%10<<16 | low/10<<8 | low%10 | 0x30303030
}
