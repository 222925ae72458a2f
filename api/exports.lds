/* What the shared libraries export: the names in the namespace graft. */
{
  global:
    /* Functions and variables; members that are const, or qualified by & or &&. */
    _ZN5graft*;
    _ZN[KRO]5graft*;
    _ZNK[RO]5graft*;
    /* Type information, its names, virtual tables, thunks and thread-local variables. */
    _ZT[ISVTHW]N5graft*;
    _ZThn*_N5graft*;
    _ZThn*_NK5graft*;
    /* Statics of inline functions, and guards, which a program must share with the library. */
    _ZZN5graft*;
    _ZZNK5graft*;
    _ZGVN5graft*;
    _ZGVZN5graft*;
    _ZGVZNK5graft*;
  local: *;
};
