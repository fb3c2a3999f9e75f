package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/pontoon-db/pontoon/internal/change"
	"github.com/pontoon-db/pontoon/internal/connect"
	"github.com/pontoon-db/pontoon/workflows"
)

// WriteScripts writes the SQL for people to run or review, and returns the files' paths from the migration's file.
func (a *Activities) WriteScripts(ctx context.Context, run workflows.Run) (paths []string, err error) {
	err = a.attempt(ctx, run, func(ctx context.Context, s *session) error {
		if s.settings.Syncx != nil && run.ID != "" { // its scripts are the prepare actions' to write
			return nil
		}
		s.takeHandover()
		if _, err := s.open(ctx); err != nil {
			return s.writeFirstScript(err)
		}
		if err := s.enter(ctx, workflows.PhaseScripts); err != nil {
			return err
		}
		p, err := s.knownPlan(ctx)
		if err != nil {
			return err
		}
		scripts, err := s.source.Capture.Scripts(ctx, p.Pairs)
		if err != nil {
			return err
		}
		if !lacksNothing(p) {
			definition, _ := s.target.Script(p.Missing)
			scripts = append(scripts, definition)
		}
		paths, err = s.write(scripts)
		return s.handOver(err)
	})
	return paths, err
}

// writeFirstScript is for a source that does not let pontoon in, whose user may be yet to be created.
func (s *session) writeFirstScript(failure error) error {
	if s.source != nil || s.run.ID != "" {
		return failure
	}
	scripts, err := connect.FirstScripts(s.settings)
	if err != nil || len(scripts) == 0 {
		return failure
	}
	paths, err := s.write(scripts)
	if err != nil {
		return errors.Join(failure, err)
	}
	return fmt.Errorf("wrote %s, which creates the source's user; the other scripts need a connection: %w", paths[0], failure)
}

func (s *session) write(scripts []change.Script) (paths []string, err error) {
	for _, script := range scripts {
		path := s.scriptPath(script.Name)
		if s.settings.Syncx != nil {
			path = script.Name
		}
		file, err := s.createScript(path, 0o644)
		if err != nil {
			return nil, err
		}
		_, err = file.WriteString(script.SQL)
		if err = cmp.Or(err, file.Close()); err != nil {
			return nil, unwritable(err)
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// scriptPath returns where a script lies, from the migration's file.
func (s *session) scriptPath(name string) string {
	return filepath.Join(s.settings.Name+"-scripts", name)
}

func (s *session) removeScript(name string) error {
	if err := os.Remove(s.besideFile(s.scriptPath(name))); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// writePrivate writes a script that holds row data.
func (s *session) writePrivate(name string, write func(*os.File) error) error {
	file, err := s.createScript(s.scriptPath(name), 0o600)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

func (s *session) createScript(path string, mode fs.FileMode) (file *os.File, err error) {
	path = s.besideFile(path)
	if err = os.MkdirAll(filepath.Dir(path), 0o755); err == nil {
		file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	}
	if err != nil {
		return nil, unwritable(err)
	}
	return file, nil
}

func unwritable(err error) error {
	return change.Refuse("let pontoon write beside the migration's file", "write a script: %v", err)
}

func (s *session) besideFile(path string) string {
	return filepath.Join(filepath.Dir(s.settings.Path), path)
}
