//! What the command needs to know of signals and no library offers.

#![allow(unsafe_code)]

use std::io;

/// Whether this signal is ignored, as `nohup` arranges for SIGHUP.
#[cfg(unix)]
pub fn is_ignored(signal: libc::c_int) -> io::Result<bool> {
    // SAFETY: the structure is valid with all bits zero. Without a new action the call changes
    // nothing, and only writes the current one there.
    let (status, current) = unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        (libc::sigaction(signal, std::ptr::null(), &raw mut current), current)
    };
    match status {
        0 => Ok(current.sa_sigaction == libc::SIG_IGN),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Keeps this signal from the calling thread. A read that would have raised SIGTTIN then fails, and does not
/// stop the process.
#[cfg(unix)]
pub fn block(signal: libc::c_int) -> io::Result<()> {
    // SAFETY: the set is valid with all bits zero, and outlives the calls, which keep no pointer.
    let error = unsafe {
        let mut set: libc::sigset_t = std::mem::zeroed();
        libc::sigemptyset(&raw mut set);
        libc::sigaddset(&raw mut set, signal);
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const set, std::ptr::null_mut())
    };
    if error == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(error)) }
}

/// Has Windows call this, on a new thread, with each event of the console.
#[cfg(windows)]
pub fn set_console_handler(handler: extern "system" fn(u32) -> i32) -> io::Result<()> {
    // SAFETY: the handler is a safe function, which lasts as long as the process.
    match unsafe { windows_sys::Win32::System::Console::SetConsoleCtrlHandler(Some(handler), 1) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
