package logical

import (
	"bufio"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	gulpBytes    = 512 << 10
	streamPause  = 10 * time.Millisecond
	plenty       = 16 << 10
	narrowWindow = 128 << 10
	nearMicros   = 200
)

// A gulpConn reads a socket seldom and in bulk. The server sends each change on its
// own, and a packet and a woken reader for each cost it more than decoding does.
type gulpConn struct {
	net.Conn
	buffer *bufio.Reader
	// hurried makes Read fail instead of going to the socket. Unlike a check of
	// the buffer, that lets TLS hand on all the records that it holds.
	hurried bool
	pause   time.Duration // after a small gulp
	next    time.Time     // of the next gulp
}

// NetConn returns what lies beneath.
func (g *gulpConn) NetConn() net.Conn { return g.Conn }

// narrow leaves what gathers in a near server's socket, where it merges into few packets. A distant one needs a wide window.
func (g *gulpConn) narrow() {
	g.control(func(fd int) {
		if info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil && info.Min_rtt < nearMicros {
			_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, narrowWindow) // it only saves time
		}
	})
}

func (g *gulpConn) Read(p []byte) (int, error) {
	if g.buffer.Buffered() == 0 {
		if g.hurried {
			return 0, os.ErrDeadlineExceeded
		}
		if err := g.gulp(); err != nil {
			return 0, err
		}
	}
	return g.buffer.Read(p)
}

// gulp reads at once after a quiet spell or with a backlog, and otherwise lets data gather first.
func (g *gulpConn) gulp() error {
	if pause := time.Until(g.next); pause > 0 {
		g.wakeAt(gulpBytes)
		time.Sleep(pause)
		g.wakeAt(1)
	}
	_, err := g.buffer.Peek(1)
	if g.buffer.Buffered() < plenty {
		g.next = time.Now().Add(g.pause)
	}
	return err
}

// wakeAt sets how many bytes make the socket ready. Go's poller would wake for each packet, even with nobody reading.
func (g *gulpConn) wakeAt(bytes int) {
	g.control(func(fd int) { _ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVLOWAT, bytes) })
}

func (g *gulpConn) control(do func(fd int)) {
	if socket, ok := g.Conn.(syscall.Conn); ok {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { do(int(fd)) }) // on a closed socket, the next read fails
		}
	}
}
