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
        needed_base: -2.650,
        needed_scale: 1.100,
        needed_per_wide_share: -0.437,
        written_share: 0.557,
        needed_per_run_doubling: 0.896,
        needed_per_constant: -1.014,
        wanted_base: 3.003,
        wanted_scale: 1.000,
        unrolled_share: 0.560,
        wanted_per_size_doubling: 0.750,
        wanted_per_constant: 0.796,
        wanted_per_loop_depth: -2.301,
        filled_share: 0.477,
        before_hopper: -1.117,
    }
    spills: Spills {
        base: 0.186,
        scale: 0.953,
        per_double_share: 0.325,
        written_share: 0.229,
        from_blackwell: 3.999,
    }
    spill_sizes: SpillSizes {
        store_bytes: 9.782,
        excess_power: 0.763,
        length_power: 0.326,
        loads_per_store: 1.175,
        stack_bytes: 8.172,
    }
    sizes: Sizes {
        integer: 0.935,
        wide: 1.203,
        native_wide: 0.988,
        narrow: 1.766,
        pack: 0.805,
        compare: 0.106,
        logic: 1.049,
        copy: 0.585,
        initial: 0.636,
        literal: 0.260,
        bank: 0.677,
        direct_bank: 0.047,
        special: 0.794,
        fused: 0.098,
        adjacent: 0.255,
        shared: 0.943,
        tensor: 0.631,
        masked_warp: 3.793,
        divergent_warp: 7.197,
        barrier: 1.957,
        asynchronous: 3.227,
        async_copy: 2.557,
        texture: 1.907,
        division: 0.902,
        branch: 2.513,
        short_branch: 1.284,
        divergent_branch: 4.215,
        jump: 1.097,
        join: 0.799,
        call: 6.037,
        function: 2.448,
        wide_literal: 3.264,
        double_waits: 3.815,
        routine_waits: 1.687,
        unrolled_loop: 17.103,
        per_spilled_word: 0.724,
        padding: 12.414,
    }
    debug: Debug {
        base_registers: 6.229,
        calling_registers: 13.673,
        registers_per_value: 1.005,
        access: 4.479,
        wide: 2.659,
        control: 0.464,
        other: 1.890,
        padding: 14.654,
    }
}
