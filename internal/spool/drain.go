package spool

import (
	"os"

	"golang.org/x/sys/unix"
)

const drainBytes = 2 << 20

// A drain reads a file once, and frees what it has passed.
type drain struct {
	file        *os.File
	read, freed int64
}

func (d *drain) Read(p []byte) (int, error) {
	n, err := d.file.ReadAt(p, d.read)
	d.read += int64(n)
	if passed := (d.read - d.freed) / drainBytes * drainBytes; passed > 0 {
		_ = unix.Fallocate(int(d.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, d.freed, passed) // closing frees it anyway
		d.freed += passed
	}
	return n, err
}
