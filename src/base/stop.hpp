#pragma once

namespace shape {

/// Of several causes, the later in this list counts.
enum class StopCause { none, other_work, time_limit, sigusr1, sigusr2, sigint, sigterm };

/// Turns SIGUSR1, SIGUSR2, SIGTERM and SIGINT into a request that long loops poll for.
void listen_for_stop();

/// Acts as if a signal had come. By default it is to call off work on other threads.
void request_stop(StopCause cause = StopCause::other_work);

bool stop_requested();
StopCause stop_cause();

/// For long loops: gives a pulse, and throws Stopped on a request.
void throw_if_stopped();

/// What a job has stored that a later one need not do again. Without any, it could be requeued for
/// ever. A user's trainer may have written a checkpoint, or only a log.
enum class Saved { nothing, trainers_files, work };
void note_saved(Saved what = Saved::work);
Saved saved_so_far();

/// A stopped job's last line, which slurm/launch.sh reads.
void announce_stop(StopCause cause, Saved saved);

}  // namespace shape
