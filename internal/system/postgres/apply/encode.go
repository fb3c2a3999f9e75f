package apply

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/pontoon-db/pontoon/internal/change"
)

// A wire is the type in which values travel to the server, in binary.
type wire struct {
	oid  uint32
	name string
}

var (
	wireBool  = wire{pgtype.BoolOID, "boolean"}
	wireText  = wire{pgtype.TextOID, "text"}
	wireBytes = wire{pgtype.ByteaOID, "bytea"}
	wireOID   = wire{pgtype.OIDOID, "oid"}
	wireInt8  = wire{pgtype.Int8OID, "bigint"}
)

// wireOf chooses a type's wire. Direct says that COPY takes the same bytes.
func wireOf(t *change.Type) (w wire, direct bool) {
	switch t.Family {
	case change.Boolean:
		return wireBool, true
	case change.Integer:
		return map[int]wire{2: {pgtype.Int2OID, "smallint"}, 4: {pgtype.Int4OID, "integer"}, 8: wireInt8}[t.Size], true
	case change.Real:
		return map[int]wire{4: {pgtype.Float4OID, "real"}, 8: {pgtype.Float8OID, "double precision"}}[t.Size], true
	case change.Decimal:
		return wire{pgtype.NumericOID, "numeric"}, true
	case change.Binary:
		return wireBytes, true
	case change.Date:
		return wire{pgtype.DateOID, "date"}, true
	case change.Timestamp:
		return wire{pgtype.TimestampOID, "timestamp"}, true
	case change.Instant:
		return wire{pgtype.TimestamptzOID, "timestamptz"}, true
	case change.UUID:
		return wire{pgtype.UUIDOID, "uuid"}, true
	case change.LargeObject:
		return wireOID, false
	case change.JSON:
		if t.Base == "jsonb" {
			return wire{pgtype.JSONBOID, "jsonb"}, true
		}
		return wireText, true
	case change.Char, change.Varchar, change.Enum:
		return wireText, true
	default:
		return wireText, false
	}
}

// epoch is 2000-01-01, from which PostgreSQL counts.
const epoch = 946_684_800

var be = binary.BigEndian

// fieldRoom is the most that a field takes beside its text.
const fieldRoom = 14

// appendField appends a value with its length, as both arrays and COPY hold it.
func appendField(out []byte, oid uint32, t *change.Type, v *change.Value) (_ []byte, misfit change.Misfit) {
	if !t.PlainlyHolds(v) {
		var fitted change.Value
		if fitted, misfit = t.Fit(*v); misfit != change.Fits {
			return out, misfit
		}
		v = &fitted
	}
	if v.Kind <= change.Null {
		return be.AppendUint32(out, math.MaxUint32), change.Fits
	}
	start := len(out) + 4
	out = append(out, 0, 0, 0, 0)
	switch oid {
	case pgtype.BoolOID:
		out = append(out, byte(v.N))
	case pgtype.Int2OID:
		out = be.AppendUint16(out, uint16(v.N))
	case pgtype.Int4OID, pgtype.OIDOID:
		out = be.AppendUint32(out, uint32(v.N))
	case pgtype.Int8OID, pgtype.Float8OID:
		out = be.AppendUint64(out, uint64(v.N))
	case pgtype.Float4OID:
		out = be.AppendUint32(out, math.Float32bits(float32(v.Float())))
	case pgtype.NumericOID:
		digits := v.B
		if v.Kind == change.Int {
			digits = strconv.AppendInt(make([]byte, 0, 20), v.N, 10)
		}
		out, misfit = appendNumeric(out, digits)
	case pgtype.DateOID:
		out = be.AppendUint32(out, uint32(days(v.N)))
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		out, misfit = appendTimestamp(out, v)
	case pgtype.UUIDOID:
		out, misfit = appendUUID(out, v.B)
	case pgtype.JSONBOID:
		out = append(append(out, 1), v.B...) // format version 1 is the text
	default:
		out = append(out, v.B...)
	}
	be.PutUint32(out[start-4:], uint32(len(out)-start))
	return out, misfit
}

func days(seconds int64) int32 {
	switch seconds {
	case change.MinusInfinity:
		return math.MinInt32
	case change.PlusInfinity:
		return math.MaxInt32
	}
	return int32((seconds - epoch) / 86400)
}

func appendTimestamp(out []byte, v *change.Value) ([]byte, change.Misfit) {
	if v.N == change.MinusInfinity || v.N == change.PlusInfinity {
		return be.AppendUint64(out, uint64(v.N)), change.Fits
	}
	if v.N-epoch >= math.MaxInt64/1_000_000 {
		return out, change.OutOfRange
	}
	return be.AppendUint64(out, uint64((v.N-epoch)*1e6+int64(v.Nanos/1e3))), change.Fits
}

func appendUUID(out, text []byte) ([]byte, change.Misfit) {
	start := len(out)
	for part := range bytes.SplitSeq(text, []byte("-")) {
		var err error
		if out, err = hex.AppendDecode(out, part); err != nil {
			return out, change.WrongType
		}
	}
	if len(out)-start != 16 {
		return out, change.WrongType
	}
	return out, change.Fits
}

// appendNumeric writes a count of base-10000 digits, the weight of the first,
// a sign and a scale, then the digits. The server drops zeros at either end.
func appendNumeric(out, text []byte) ([]byte, change.Misfit) {
	const negative, nan, infinity, minusInfinity = 0x4000, 0xC000, 0xD000, 0xF000
	var sign uint16
	switch string(text) {
	case "NaN":
		sign, text = nan, nil
	case "Infinity":
		sign, text = infinity, nil
	case "-Infinity":
		sign, text = minusInfinity, nil
	}
	if len(text) > 0 && text[0] == '-' {
		sign, text = negative, text[1:]
	}
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	if len(whole) > 131072 || len(fraction) > 16383 {
		return out, change.OutOfRange
	}
	groups := (len(whole) + 3) / 4
	out = be.AppendUint16(out, uint16(groups+(len(fraction)+3)/4))
	out = be.AppendUint16(out, uint16(groups-1))
	out = be.AppendUint16(be.AppendUint16(out, sign), uint16(len(fraction)))
	group, filled := uint16(0), groups*4-len(whole)
	for i, digit := range text {
		if i == len(whole) {
			continue
		}
		if digit-'0' > 9 {
			return out, change.WrongType
		}
		if group, filled = group*10+uint16(digit-'0'), filled+1; filled == 4 {
			out, group, filled = be.AppendUint16(out, group), 0, 0
		}
	}
	if filled > 0 {
		out = be.AppendUint16(out, group*[...]uint16{1, 1000, 100, 10}[filled])
	}
	return out, change.Fits
}

// startArray begins a one-dimensional array of n elements that may be NULL, with room for so many bytes of text.
func startArray(w wire, n, text int) []byte {
	out := make([]byte, 0, 20+fieldRoom*n+text)
	for _, word := range [...]uint32{1, 1, w.oid, uint32(n), 1} {
		out = be.AppendUint32(out, word)
	}
	return out
}

func arrayLength(array []byte) int { return int(be.Uint32(array[12:])) }
