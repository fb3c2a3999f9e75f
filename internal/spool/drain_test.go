package spool

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"golang.org/x/sys/unix"
)

func TestADrainedLogYieldsEveryRecordAndFreesTheDisk(t *testing.T) {
	const records = 3000
	record := func(i int) []byte { return bytes.Repeat([]byte{byte(i) | 1}, 4000+i) }
	log := NewLog(t.TempDir())
	defer log.Clear()
	for i := range records {
		if err := log.Append(record(i)); err != nil {
			t.Fatal(err)
		}
	}
	reader, err := log.Drain()
	if err != nil {
		t.Fatal(err)
	}
	for i := range records + 1 {
		got, err := reader.Next(func(n int) []byte { return make([]byte, n) })
		if i < records && !bytes.Equal(got, record(i)) || errors.Is(err, io.EOF) != (i == records) {
			t.Fatalf("record %d has %d bytes, or others: %v", i, len(got), err)
		}
	}
	var file unix.Stat_t
	if err := unix.Fstat(int(log.file.Fd()), &file); err != nil || file.Blocks*512 > file.Size/2 {
		t.Errorf("%d blocks still hold a file of %d bytes: %v", file.Blocks, file.Size, err)
	}
}
