package dropin

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/raysched/raysched/gcs"
	"github.com/raysched/raysched/gcs/outbound"
	"github.com/raysched/raysched/gcs/records"
)

// Settings are Ray's system config. As in Ray, one that is absent is looked for in
// the environment, as RAY_ and its name.
type Settings map[string]json.RawMessage

func parseSettings(encoded string) (Settings, error) {
	var settings Settings
	text, err := base64.StdEncoding.DecodeString(encoded)
	if err == nil && len(text) > 0 {
		err = json.Unmarshal(text, &settings)
	}
	if err != nil {
		return nil, fmt.Errorf("--config_list is not a JSON object in base64: %w", err)
	}
	return settings, nil
}

// Text returns a setting's value, or "".
func (s Settings) Text(name string) string {
	value, given := s[name]
	if !given {
		return os.Getenv("RAY_" + name)
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

func (s Settings) apply(config *gcs.Config) error {
	config.Health = cmp.Or(config.Health, outbound.DefaultHealth())
	config.Session.Head.AutoscalerV2 = records.Enabled(s.Text("enable_autoscaler_v2"))
	placer := &config.Scheduler.Policy.Placer
	return errors.Join(
		s.refuseUnsupported(),
		read(s, "health_check_period_ms", &config.Health.Period, milliseconds),
		read(s, "health_check_timeout_ms", &config.Health.Timeout, milliseconds),
		read(s, "health_check_failure_threshold", &config.Health.Failures, count),
		read(s, "scheduler_spread_threshold", &placer.SpreadThreshold, fraction),
		read(s, "scheduler_top_k_fraction", &placer.TopKFraction, fraction),
		read(s, "scheduler_top_k_absolute", &placer.TopKAbsolute, count),
		read(s, "maximum_gcs_destroyed_actor_cached_count", &config.Scheduler.History, count),
	)
}

func (s Settings) refuseUnsupported() error {
	if storage := s.Text("gcs_storage"); storage != "" && storage != "memory" {
		return fmt.Errorf("gcs_storage is %q, but raysched keeps its state itself, and none in Redis", storage)
	}
	for _, name := range []string{"AUTH_MODE", "USE_TLS", "TLS_SERVER_CERT", "TLS_SERVER_KEY", "TLS_CA_CERT"} {
		if _, given := s[name]; given {
			return fmt.Errorf("raysched does not take %s from the system config: set RAY_%[1]s in the environment", name)
		}
	}
	return nil
}

// read stores a setting if it is given.
func read[T any](s Settings, name string, into *T, parse func(string) (T, error)) (err error) {
	text := s.Text(name)
	if text == "" {
		return nil
	}
	if *into, err = parse(text); err != nil {
		return fmt.Errorf("%s is %q, but %w", name, text, err)
	}
	return nil
}

func count(text string) (int, error) {
	n, err := strconv.ParseInt(text, 10, 40) // as milliseconds, any of these fits a Duration
	if err != nil || n < 1 {
		return 0, errors.New("must be a positive whole number")
	}
	return int(n), nil
}

func milliseconds(text string) (time.Duration, error) {
	n, err := count(text)
	return time.Duration(n) * time.Millisecond, err
}

func fraction(text string) (float64, error) {
	if f, err := strconv.ParseFloat(text, 64); err == nil && f >= 0 && f <= 1 {
		return f, nil
	}
	return 0, errors.New("must be between 0 and 1")
}
