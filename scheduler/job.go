package scheduler

import (
	"fmt"

	"github.com/raysched/raysched/resources/id"
)

type job struct {
	Job
	saveStatus
	seq    uint64
	groups set[*group] // that are not removed
	actors int         // that are not released
}

func (j *job) order() uint64 { return j.seq }

func (j *job) save(s *Scheduler) {
	if j.forgotten {
		s.published.jobs.Delete(j.ID)
		s.emit(ForgetJob{j.ID})
		return
	}
	record := j.Job
	s.published.jobs.Set(j.ID, &record)
	s.emit(SaveJob{&record})
}

// AddJob starts a job, and reports false if it is known already.
func (s *Scheduler) AddJob(record Job) bool {
	if s.jobs[record.ID] != nil {
		return false
	}
	j := s.addJob(record)
	s.changed(j)
	if s.wasLost(j.Driver.Node) { // the node's death overtook the request
		s.finishJob(j)
	}
	return true
}

func (s *Scheduler) addJob(record Job) *job {
	j := &job{Job: record, seq: s.nextSeq(), groups: set[*group]{}}
	s.jobs[j.ID] = j
	if n := s.nodes[j.Driver.Node]; n != nil && !j.Finished {
		n.jobs.add(j)
	}
	return j
}

// FinishJob ends a job, and with it all that is not detached from it.
func (s *Scheduler) FinishJob(jobID id.Job) error {
	j := s.jobs[jobID]
	if j == nil {
		return fmt.Errorf("job %s %w", jobID, ErrUnknown)
	}
	if !j.Finished {
		s.finishJob(j)
	}
	return nil
}

func (s *Scheduler) finishJob(j *job) {
	j.Finished = true
	s.changed(j)
	if n := s.nodes[j.Driver.Node]; n != nil {
		delete(n.jobs, j)
	}
	s.ownerDied(j.Driver.Worker, "its job finished")
	s.abandonGroups(j)
}

// silent reports whether nothing can be running the job's code any more. Until
// then, the tasks of a detached actor may create groups that outlive the driver.
func (j *job) silent() bool { return j.Finished && j.actors == 0 }

func (s *Scheduler) abandonGroups(j *job) {
	for _, g := range inOrder(j.groups) {
		g.JobGone = true
		s.removeIfOrphaned(g)
	}
	s.releaseIfDone(j)
}

// releaseIfDone lets go of a finished job once no actor could need its code and
// no group its name.
func (s *Scheduler) releaseIfDone(j *job) {
	if !j.silent() || j.Released || len(j.groups) > 0 {
		return
	}
	j.Released = true
	s.changed(j)
	s.archiveJob(j)
}

func (s *Scheduler) archiveJob(j *job) {
	s.history.jobs.keep(s.config.History, func() {
		if j.Released && !j.forgotten {
			delete(s.jobs, j.ID)
			s.forget(j)
		}
	})
}

// revive notes that a worker which outlived its job has given it new work.
func (s *Scheduler) revive(j *job) {
	if j.Released {
		j.Released = false
		s.changed(j)
	}
}
