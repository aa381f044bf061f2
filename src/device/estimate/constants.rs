//! The fitted constants. `tools/fit.rs` writes the block at the end; `figures.rs` gives the meanings.

macro_rules! constants {
    ($($group:ident: $Group:ident { $($name:ident: $value:expr,)* })*) => {
        $(
            #[derive(Clone, Debug)]
            pub struct $Group { $(pub $name: f32,)* }
        )*

        #[derive(Clone, Debug)]
        pub struct Constants { $(pub $group: $Group,)* }

        pub const FITTED: Constants = Constants { $($group: $Group { $($name: $value,)* },)* };

        #[cfg(test)]
        impl Constants {
            /// Each with its group and its name.
            pub fn all(&mut self) -> Vec<(&'static str, &'static str, &mut f32)> {
                vec![$($((stringify!($group), stringify!($name), &mut self.$group.$name),)*)*]
            }
        }
    };
}

constants! {
    registers: Registers {
        needed_base: -0.877,
        needed_scale: 1.050,
        written_share: 0.600,
        needed_per_doubling: 0.272,
        wanted_base: 4.650,
        wanted_scale: 0.978,
        unrolled_share: 0.276,
        wanted_per_doubling: 0.552,
        chosen_scale: 1.007,
        before_hopper: -0.682,
        pull: 0.029,
    }
    spills: Spills {
        base: 1.064,
        scale: 1.023,
        written_share: 0.329,
        carried: -0.087,
    }
    spill_sizes: SpillSizes {
        store_bytes: 7.737,
        excess_power: 0.888,
        length_power: 0.312,
        loads_per_store: 1.151,
        stack_bytes: 8.693,
    }
    sizes: Sizes {
        integer: 0.862,
        wide: 1.166,
        native_wide: 1.027,
        narrow: 1.265,
        pack: 0.873,
        compare: 0.210,
        logic: 0.923,
        copy: 0.569,
        initial: 0.663,
        literal: 0.660,
        bank: 0.775,
        direct_bank: 0.068,
        special: 1.195,
        fused: 0.175,
        adjacent: 0.130,
        shared: 0.966,
        tensor: 0.711,
        masked_warp: 1.149,
        divergent_warp: 4.679,
        barrier: 3.646,
        asynchronous: 4.161,
        async_copy: 2.180,
        texture: 1.845,
        division: 0.545,
        branch: 1.818,
        short_branch: 0.765,
        divergent_branch: 4.063,
        jump: 0.962,
        join: 0.881,
        call: 5.556,
        function: 1.328,
        wide_literal: 3.406,
        double_waits: 3.808,
        routine_waits: 1.627,
        unrolled_loop: 12.103,
        per_spilled_word: 0.650,
        padding: 13.460,
    }
    debug: Debug {
        base_registers: 6.267,
        calling_registers: 13.746,
        registers_per_value: 1.001,
        access: 4.500,
        wide: 2.627,
        control: 0.671,
        other: 1.801,
        padding: 14.832,
    }
}
