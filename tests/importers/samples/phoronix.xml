<?xml version="1.0"?>
<PhoronixTestSuite>
  <System>
    <Identifier>pti on</Identifier>
    <Hardware>Processor: Model A, Memory: 8GB</Hardware>
    <Software>OS: Debian 12, Kernel: 6.12.0 (x86_64)</Software>
    <JSON>{"cpu-microcode":"0xf0","security":"mds: Not affected + meltdown: Mitigation of PTI"}</JSON>
  </System>
  <Result>
    <Title>ctx_clock</Title>
    <Description>Context Switch Time</Description>
    <Scale>Clocks</Scale>
    <Proportion>LIB</Proportion>
    <Data>
      <Entry><Identifier>pti on</Identifier><Value>900</Value><RawString>890:910</RawString></Entry>
    </Data>
  </Result>
  <Result>
    <Title>Disk</Title><Scale>IOPS</Scale><Proportion>HIB</Proportion>
    <Data><Entry><Identifier>pti on</Identifier><Value>2000</Value></Entry></Data>
  </Result>
  <Result>
    <Title>Disk</Title><Scale>MB/s</Scale><Proportion>HIB</Proportion>
    <Data><Entry><Identifier>pti on</Identifier><Value>7.5</Value></Entry></Data>
  </Result>
</PhoronixTestSuite>
