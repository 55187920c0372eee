//! One member as a WebAssembly module. `src/core.ts` is the other side, and makes an instance for each member.
//!
//! Everything that crosses is a JSON text with some bytes beside it. The target is WASI, whose clock and random
//! numbers the page supplies, so the member's code is the same as everywhere else.

#![cfg(target_family = "wasm")]
#![allow(unsafe_code, reason = "exports and imports")]

mod describe;
mod driver;
mod requests;

use std::cell::RefCell;

use serde_json::Value;

use crate::driver::Driver;

thread_local! {
    static INPUT: RefCell<Vec<u8>> = RefCell::default();
    static DRIVER: RefCell<Driver> = RefCell::default();
}

#[link(wasm_import_module = "page")]
unsafe extern "C" {
    fn output(text: *const u8, text_len: usize, data: *const u8, data_len: usize);
}

fn emit(text: &Value, data: &[u8]) {
    let text = text.to_string();
    // SAFETY: the page copies both before it returns, and calls nothing here meanwhile.
    unsafe { output(text.as_ptr(), text.len(), data.as_ptr(), data.len()) }
}

/// Gives the place for the next call's text and bytes, one after the other.
#[unsafe(no_mangle)]
pub extern "C" fn reserve(len: usize) -> *mut u8 {
    INPUT.with_borrow_mut(|input| {
        input.resize(len, 0);
        input.as_mut_ptr()
    })
}

/// Carries out a request. It outputs any datagrams and events, and last of all its reply.
#[unsafe(no_mangle)]
pub extern "C" fn call(text_len: usize) {
    INPUT.with_borrow_mut(|input| {
        let (text, data) = input.split_at_mut(text_len);
        let request = serde_json::from_slice(text).unwrap_or_default();
        DRIVER.with_borrow_mut(|driver| driver.call(&request, data));
    });
}
