package spool

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/pontoon-db/pontoon/internal/change"
)

const bufferSize = 128 << 10

// A Log is a sequence of byte strings in a file. It serves one goroutine.
type Log struct {
	dir    string
	file   *os.File
	writer *bufio.Writer
	size   int64
}

// NewLog returns an empty sequence, whose file will lie in dir.
func NewLog(dir string) *Log { return &Log{dir: dir} }

// Empty reports whether nothing was appended since the last Clear.
func (l *Log) Empty() bool { return l.size == 0 }

// Append adds a copy of a record.
func (l *Log) Append(record []byte) (err error) {
	if l.file == nil {
		if l.file, err = createNameless(l.dir); err != nil {
			return err
		}
		l.writer = bufio.NewWriterSize(l.file, bufferSize)
	}
	length := binary.AppendUvarint(l.writer.AvailableBuffer(), uint64(len(record)))
	_, _ = l.writer.Write(length) // an error sticks, and the next call returns it
	if _, err := l.writer.Write(record); err != nil {
		return diskError(l.dir, err)
	}
	l.size += int64(len(length) + len(record))
	return nil
}

// Drain returns a reader of all records, which gives the disk back as it goes. Only Clear may follow.
func (l *Log) Drain() (*LogReader, error) {
	reader, err := l.section(0, l.size)
	if err == nil && l.size > drainBytes {
		reader.input.Reset(&drain{file: l.file})
	}
	return reader, err
}

func (l *Log) section(offset, size int64) (*LogReader, error) {
	if l.file != nil {
		if err := l.writer.Flush(); err != nil {
			return nil, diskError(l.dir, err)
		}
	}
	return &LogReader{bufio.NewReaderSize(io.NewSectionReader(l.file, offset, size), int(min(size, bufferSize)))}, nil
}

// Clear drops the records and frees their file. More can be appended.
func (l *Log) Clear() {
	if l.file != nil {
		_ = l.file.Close() // its content is unwanted
	}
	*l = Log{dir: l.dir}
}

// A LogReader yields records in order.
type LogReader struct{ input *bufio.Reader }

// Next reads a record into memory from alloc. After the last it returns io.EOF.
func (r *LogReader) Next(alloc func(int) []byte) ([]byte, error) {
	length, err := binary.ReadUvarint(r.input)
	if errors.Is(err, io.EOF) {
		return nil, err
	}
	record := alloc(int(length))
	if err == nil {
		_, err = io.ReadFull(r.input, record)
	}
	if err != nil {
		return nil, fmt.Errorf("read the spool: %w", err)
	}
	return record, nil
}

// createNameless returns a file that leaves no row data behind, however the process ends.
func createNameless(dir string) (*os.File, error) {
	file, err := create(dir, "spool-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

func create(dir, prefix string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, diskError(dir, err)
	}
	file, err := os.CreateTemp(dir, prefix)
	if err != nil {
		return nil, diskError(dir, err)
	}
	return file, nil
}

func diskError(dir string, err error) error {
	return change.Refuse("make room for the largest transaction there, and run again", "write the spool in %s: %v", dir, err)
}
