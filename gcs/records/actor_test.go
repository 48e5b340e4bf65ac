package records

import (
	"bytes"
	"testing"

	"github.com/raysched/raysched/proto/logpb"
	"github.com/raysched/raysched/proto/raypb"
	"github.com/raysched/raysched/resources/id"
)

func TestAnActorIsLoadedAsItWasRegistered(t *testing.T) {
	spec := func(job id.Job, name string) *raypb.TaskSpec {
		return &raypb.TaskSpec{
			Type: raypb.TaskType_ACTOR_CREATION_TASK, JobId: []byte(job),
			ActorCreationTaskSpec: &raypb.ActorCreationTaskSpec{ActorId: bytes.Repeat([]byte{1}, id.ActorSize), Name: name},
		}
	}
	task := spec(id.NthJob(1), "registered")
	registered, err := Actor(task)
	if err != nil {
		t.Fatal(err)
	}
	row := ActorRow(&registered, NewActorTableData(task, &registered))
	loaded, err := loadActor(row, &logpb.ActorSpec{Task: spec(id.NthJob(2), "created")})
	if err != nil {
		t.Fatal(err)
	}
	if loaded.Job != registered.Job || loaded.Name != registered.Name {
		t.Errorf("loaded %s of job %s, want %s of job %s", loaded.Work, loaded.Job, registered.Work, registered.Job)
	}
}
