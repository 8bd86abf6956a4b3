package config

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/xhit/go-str2duration/v2"

	"foundry/internal/fault"
)

// Duration is a length of time that may also be written in days (d) and weeks (w).
type Duration time.Duration

// ParseDuration reads text such as 90s, 1h30m, 14d or 2w.
func ParseDuration(text string) (Duration, error) {
	duration, err := str2duration.ParseDuration(strings.TrimSpace(text))
	if err != nil || duration < 0 {
		return 0, fault.New(fault.Usage, "%q is not a duration", text).
			Hint("write a number and a unit, such as 90s, 30m, 12h, 14d or 2w")
	}
	return Duration(duration), nil
}

// String uses the largest unit, up to days, that needs no fraction.
func (d Duration) String() string {
	return inLargestUnit(int64(d), []unit{
		{"d", int64(24 * time.Hour)}, {"h", int64(time.Hour)}, {"m", int64(time.Minute)},
		{"s", int64(time.Second)}, {"ms", int64(time.Millisecond)}, {"ns", 1},
	})
}

// MarshalText returns String.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText calls ParseDuration.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDuration(string(text))
	return err
}

// Size is a number of bytes. Its units are powers of 1024, as Docker's are.
type Size int64

// ParseSize reads text such as 512m, 8g, 1.5GiB or a plain number of bytes.
func ParseSize(text string) (Size, error) {
	trimmed := strings.TrimSpace(text)
	if strings.HasSuffix(trimmed, "i") {
		trimmed += "B" // Kubernetes writes 8Gi.
	}
	size, err := units.RAMInBytes(trimmed)
	// An overflow gives either extreme, by CPU, and a NaN gives zero on some.
	if err != nil || size < 0 || size == math.MaxInt64 || size == 0 && strings.ContainsAny(trimmed, "123456789nN") {
		return 0, fault.New(fault.Usage, "%q is not a size", text).Hint("write a number and a unit, such as 512m or 8g")
	}
	return Size(size), nil
}

// String uses the largest unit that needs no fraction.
func (s Size) String() string {
	return inLargestUnit(int64(s), []unit{{"t", units.TiB}, {"g", units.GiB}, {"m", units.MiB}, {"k", units.KiB}})
}

// MarshalText returns String.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText calls ParseSize.
func (s *Size) UnmarshalText(text []byte) (err error) {
	*s, err = ParseSize(string(text))
	return err
}

type unit struct {
	name string
	size int64
}

func inLargestUnit(amount int64, largestFirst []unit) string {
	for _, u := range largestFirst {
		if amount != 0 && amount%u.size == 0 {
			return strconv.FormatInt(amount/u.size, 10) + u.name
		}
	}
	return strconv.FormatInt(amount, 10)
}
