<!-- Synthetic events, split four ways and merged. Run it from this folder, with ROOT on the PATH. -->
<jobs>
  <job name="generate">
    <macro path="generate.C" start_event="0" event_count="1000">
      <file output="out/events.root" parallel_mode="4"/>
    </macro>
    <run count="2"/>
  </job>
  <job name="pick" dependency="generate">
    <macro path="pick.C" start_event="100" event_count="800" add_args="event % 2 == 0">
      <file job_input="generate" output="out/${file_name}_even.root" parallel_mode="3" merge="chain"/>
    </macro>
    <run count="2" logs="out/pick.log"/>
  </job>
</jobs>
