package logical

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/pace"
	"github.com/pontoon-db/pontoon/internal/system/postgres"
)

const (
	reportEvery = 500 * time.Millisecond
	// Storing an idle position writes WAL if the target is in the same cluster, which yields the next.
	idleEvery = time.Second
)

// An option is one of pgoutput's.
type option struct{ name, value string }

type stream struct {
	capture    *Capture
	options    []option
	backlog    backlog
	backlogEnd uint64 // of the latest query
	backlogCut bool   // the WAL went on past it
	link       *link
	decoder    *decoder
	early      early
	// scanned is how far the server has read the WAL, and sent all commits.
	scanned  uint64
	nextIdle time.Time
	expected int // changes in the next batch

	acknowledged atomic.Uint64
	stopReports  context.CancelFunc
	reports      sync.WaitGroup
}

// Stream yields the transactions that committed after a position. It ends any other stream of this migration.
func (c *Capture) Stream(ctx context.Context, pairs []*change.Pair, after change.Position) (change.Source, error) {
	lsn, err := parsePosition(after)
	if err != nil {
		return nil, err
	}
	s := c.newStream(lsn, readsBinary(pairs))
	slot, err := s.resumableSlot(ctx)
	if err != nil {
		return nil, err
	}
	state, err := c.readMembers(ctx, pairs, false)
	if err != nil {
		return nil, err
	}
	s.decoder.relations = newRelations(c, state)
	if s.takeOverQuery() {
		return s, nil
	}
	if err := s.readOn(ctx, slot); err != nil {
		return nil, fmt.Errorf("start reading the slot %s: %w", c.name, err)
	}
	return s, nil
}

func (c *Capture) newStream(after uint64, inBinary bool) *stream {
	return &stream{
		capture: c, decoder: &decoder{markerPrefix: c.name, echoes: c.echoes, committed: after},
		early: early{dir: c.spoolDir, open: map[uint32]*earlyTransaction{}},
		options: []option{
			{"proto_version", "2"}, {"streaming", "on"}, {"messages", "true"}, {"binary", strconv.FormatBool(inBinary)},
			{"publication_names", postgres.Quote(c.name) + "," + postgres.Quote(c.insertsName())},
		},
	}
}

// resumableSlot is asked again once the server has taken the slot, which its former reader may have moved until then.
func (s *stream) resumableSlot(ctx context.Context) (*slot, error) {
	slot, err := s.capture.readSlot(ctx)
	if err != nil {
		return nil, err
	}
	return slot, s.capture.requireResumable(slot, postgres.Position(s.decoder.committed))
}

// follow starts streaming after the last commit that was read.
func (s *stream) follow(ctx context.Context) error {
	var options []string
	for _, option := range s.options {
		options = append(options, option.name+" "+postgres.Literal(option.value))
	}
	command := fmt.Sprintf("START_REPLICATION SLOT %s LOGICAL %s (%s)", s.capture.name, pglogrepl.LSN(s.decoder.committed), strings.Join(options, ", "))
	if err := s.capture.seize(ctx, func() error { return s.start(ctx, command) }); err != nil {
		return err
	}
	if _, err := s.resumableSlot(ctx); err != nil {
		return errors.Join(err, s.link.conn.Close())
	}
	reporting, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stopReports = stop
	s.reports.Go(func() { s.keepReporting(reporting) })
	return nil
}

// readsBinary chooses the format, which is one for all tables. Binary costs the server less.
func readsBinary(pairs []*change.Pair) bool {
	for _, pair := range pairs {
		for _, column := range pair.Source.Columns {
			if column.Generated == nil && !postgres.DecoderOf(column.Type).ReadsBinary() {
				return false
			}
		}
	}
	return true
}

func (s *stream) start(ctx context.Context, command string) error {
	config := s.capture.db.ReplicationConfig()
	config.RuntimeParams["wal_sender_timeout"] = "1min"
	link, err := dial(ctx, config)
	if err != nil {
		return err
	}
	s.link = link
	link.socket.pause = streamPause
	link.socket.narrow()
	defer s.link.interruptOn(ctx)()
	const copyBothResponse = 'W'
	err = s.link.send(&pgproto3.Query{String: command})
	for kind := byte(0); err == nil && kind != copyBothResponse; {
		kind, _, err = s.link.receive(false)
	}
	if err != nil {
		return errors.Join(ctx.Err(), err, s.link.conn.Close())
	}
	return nil
}

func (s *stream) Read(ctx context.Context) (*change.Batch, error) {
	batch := &change.Batch{Changes: make([]change.Change, 0, s.expected)}
	for len(batch.Changes) == 0 {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := s.fill(ctx, batch); err != nil {
			return nil, s.explain(err)
		}
		if len(batch.Changes) == 0 && s.movedOn() && !time.Now().Before(s.nextIdle) {
			s.decoder.commit(batch, s.scanned, time.Time{})
			s.nextIdle = time.Now().Add(idleEvery)
		}
	}
	s.expected = len(batch.Changes)
	return batch, nil
}

// movedOn reports whether the server has passed WAL that held nothing to send.
func (s *stream) movedOn() bool { return !s.decoder.inTransaction && s.scanned > s.decoder.committed }

// fill waits for a message, or until an idle position is due, and adds all that has arrived with it.
func (s *stream) fill(ctx context.Context, batch *change.Batch) error {
	if s.backlog == backlogRead {
		return s.leaveBacklog(ctx)
	}
	waiting := ctx
	if s.movedOn() {
		var cancel context.CancelFunc
		waiting, cancel = context.WithDeadline(ctx, s.nextIdle)
		defer cancel()
	}
	defer s.link.interruptOn(waiting)()
	for hurried := false; !batch.Full() && s.backlog != backlogRead; hurried = true {
		if s.early.committed != nil {
			return s.early.release(ctx, s.decoder, batch)
		}
		kind, body, err := s.link.receive(hurried)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		}
		if s.backlog == backlogAsked && postgres.SQLState(err) != "" {
			s.backlog, s.backlogCut = backlogRead, false // streaming needs no temporary file, and meets any other fault again
			return nil
		}
		if err == nil {
			err = s.handle(ctx, kind, body, batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) handle(ctx context.Context, kind byte, body []byte, batch *change.Batch) error {
	const (
		copyData, copyDone, commandComplete = 'd', 'c', 'C'
		walData, walDataHeader              = 'w', 25
		keepalive, keepaliveSize            = 'k', 18
	)
	switch {
	case s.backlog != noBacklog:
		return s.handleBacklog(ctx, kind, body, batch)
	case kind == copyData && len(body) > walDataHeader && body[0] == walData:
		return s.take(ctx, body[walDataHeader:], batch)
	case kind == copyData && len(body) == keepaliveSize && body[0] == keepalive:
		s.scanned = max(s.scanned, binary.BigEndian.Uint64(body[1:]))
	case kind == copyData:
		return errDamaged
	case kind == copyDone || kind == commandComplete:
		return errors.New("the server ended the stream")
	}
	return nil
}

// take takes one message of pgoutput.
func (s *stream) take(ctx context.Context, data []byte, batch *change.Batch) error {
	if taken, err := s.early.take(data, s.decoder); taken {
		return err
	}
	return s.decoder.decode(ctx, data, batch)
}

func (s *stream) explain(err error) error {
	const badByteSequence, untranslatable = "22021", "22P05"
	switch postgres.SQLState(err) {
	case postgres.UndefinedObject:
		return change.Refuse(startOver, "the publication %s was dropped, and changes since then were not captured", s.decoder.markerPrefix)
	case badByteSequence, untranslatable:
		return change.Refuse("correct that text in the source; then "+startOver, "a change holds text that the server cannot send as UTF-8")
	}
	return fmt.Errorf("read the slot %s: %w", s.decoder.markerPrefix, err)
}

func (s *stream) Ack(position change.Position) {
	if lsn, err := strconv.ParseUint(string(position), 16, 64); err == nil {
		s.acknowledged.Store(lsn)
	}
}

// keepReporting also shows the server that the reader is alive, however long Read is not called.
func (s *stream) keepReporting(ctx context.Context) {
	// Its answers tell a quiet source from a stalled connection.
	const answerEvery = 6
	for n := 1; pace.Sleep(ctx, reportEvery) == nil; n++ {
		if s.report(n%answerEvery == 0) != nil {
			return // Read meets the same fault
		}
	}
}

// report confirms what was acknowledged. The server ignores a position of 0.
func (s *stream) report(wantAnswer bool) error {
	lsn := s.acknowledged.Load()
	status := []byte{'r'}
	for _, field := range []uint64{lsn, lsn, lsn, uint64(time.Now().UnixMicro() - postgres.Epoch*1e6)} {
		status = binary.BigEndian.AppendUint64(status, field)
	}
	var reply byte
	if wantAnswer {
		reply = 1
	}
	return s.link.send(&pgproto3.CopyData{Data: append(status, reply)})
}

func (s *stream) Close() error {
	if s.early.close(); s.stopReports == nil {
		return s.link.socket.Close()
	}
	s.stopReports()
	// The farewell is a courtesy, which a dead connection must not hold up.
	_ = s.link.conn.SetWriteDeadline(time.Now().Add(time.Second))
	s.reports.Wait()
	if s.report(false) == nil {
		_ = s.link.send(&pgproto3.Terminate{})
	}
	return s.link.socket.Close()
}
