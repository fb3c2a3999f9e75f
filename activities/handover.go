package activities

import (
	"time"

	"github.com/pontoon-db/pontoon/internal/change"
)

// handoverPatience ends a handover whose run has other work first, or has failed.
const handoverPatience = 2 * time.Second

// A handover is what one step of a resuming run leaves open for the next. Reaching
// and claiming a distant target is most of what those steps cost. Should another
// claim come in between, the owner's next write fails as any displaced one's does.
type handover struct {
	target change.Target
	owner  change.Owner // nil until a step has claimed the target
}

// handOver is the last thing that a step does, and returns the step's error.
func (s *session) handOver(err error) error {
	if err != nil || !s.resuming.Load() {
		return err
	}
	m, left := s.memory, &handover{s.target, s.owner}
	s.target, s.owner = nil, nil
	m.handover.Swap(left).close()
	time.AfterFunc(handoverPatience, func() {
		if m.handover.CompareAndSwap(left, nil) {
			left.close()
		}
	})
	return nil
}

func (s *session) takeHandover() {
	if left := s.handover.Swap(nil); left != nil {
		s.target, s.owner = left.target, left.owner
	}
}

func (h *handover) close() {
	if h != nil {
		(&session{target: h.target, owner: h.owner}).close()
	}
}
